import pytest

from hrl.learners import OptionsDQN, OptionsPPO, OptionsSAC


@pytest.fixture(params=[OptionsPPO, OptionsDQN, OptionsSAC])
def make(request):
    """Makes a small learner of each kind, which updates from its first round on."""
    own = {} if request.param is OptionsPPO else {"learning_starts": 0, "gradient_steps": 2}

    def learner(env, **settings):
        return request.param(env=env, **({"n_steps": 4, "seed": 0} | own | settings))

    return learner
