import pytest

from hrl.learners import OptionsDQN, OptionsPPO


@pytest.fixture(params=[OptionsPPO, OptionsDQN])
def make(request):
    """Makes a small learner of each kind, which updates from its first round on."""
    own = {"learning_starts": 0, "gradient_steps": 2} if request.param is OptionsDQN else {}

    def learner(env, **settings):
        return request.param(env=env, **({"n_steps": 4, "seed": 0} | own | settings))

    return learner
