"""The HTML pages that the commands write. Each page is one file that needs no network.

`run` writes the page of a training or an evaluation, `audit` that of `hrl audit`, and
`comparison` that of `hrl report`. They build on `page` and `charts`. What differs between driving
and other envs is in the subpackages `driving` and `gym`, behind the protocol in `domain`.
"""

__all__: list[str] = []
