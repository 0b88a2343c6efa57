"""`CallbackLocals`: the `locals` that callbacks read, under Stable-Baselines3's names."""

from typing import Any

import numpy as np
import torch

from hrl.errors import InputError

NO_ROLLOUT_BUFFER = (
    "there is no rollout_buffer, since it could hold neither the durations of options nor their "
    "ticks; use the Decisions that rounds() yields and update() takes, or locals['decisions']"
)


class _UnavailableLocalError(InputError, KeyError):
    """A name in the `locals` of SB3's callbacks that ours lack. `get` gives its default for it."""

    __str__ = InputError.__str__


class CallbackLocals(dict[str, Any]):
    """A dict that computes the latest step's `obs_tensor`, `log_probs` and `values` on demand."""

    def __missing__(self, name: str) -> Any:
        if name == "rollout_buffer":
            raise _UnavailableLocalError(NO_ROLLOUT_BUFFER)
        if name not in ("obs_tensor", "log_probs", "values") or "decisions" not in self:
            raise KeyError(name)
        policy, decisions = self["self"].policy, self["decisions"]
        if name == "obs_tensor":
            obs = {"obs": decisions.obs, "mask": decisions.mask.astype(np.int8)}
            return {key: policy.tensor(values) for key, values in obs.items()}
        if name == "log_probs" and decisions.log_prob is not None:
            return policy.tensor(decisions.log_prob)
        if name == "values" and hasattr(policy, "predict_values"):
            if policy.memory:
                raise _UnavailableLocalError("there are no values for a policy with memory")
            with torch.no_grad():
                return policy.predict_values(self["obs_tensor"])
        raise KeyError(name)

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(name) or self.get(name) is not None

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default
