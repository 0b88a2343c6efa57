"""Losses and reward forms, as pure functions. A high logit means expert."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

REWARD_FORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "logit": lambda expert_logit: expert_logit,  # log D − log(1 − D)
    "positive": softplus,  # −log(1 − D), which pays for dawdling
    "negative": logsigmoid,  # log D, which pays for ending early
}


def logistic_loss(expert_logits: Tensor, policy_logits: Tensor) -> Tensor:
    """Cross-entropy, summed over the rows. At its optimum a logit is a log density ratio."""
    return softplus(-expert_logits).sum() + softplus(policy_logits).sum()


def wasserstein_loss(expert_scores: Tensor, policy_scores: Tensor) -> Tensor:
    """The critic's loss, summed over the rows.

    The distance leaves the scores' offset free, and an offset is a reward for surviving or for
    ending. A small pull towards 0 settles it.
    """
    pull = expert_scores.square().sum() + policy_scores.square().sum()
    return policy_scores.sum() - expert_scores.sum() + 0.05 * pull


OBJECTIVES = {"gail": logistic_loss, "wasserstein": wasserstein_loss}


def gradient_penalty(
    logits: Callable[..., Tensor],
    expert: Sequence[Tensor],
    policy: Sequence[Tensor],
    mix: Tensor,
    free_slope: float,
) -> Tensor:
    """The mean squared excess of the slope over `free_slope`, between the two sides' inputs."""
    between = [
        torch.lerp(a, b, mix.to(a.dtype).reshape(-1, *[1] * (a.ndim - 1))).requires_grad_()
        for a, b in zip(expert, policy, strict=True)
    ]
    slopes = torch.autograd.grad(
        logits(*between).sum(), between, create_graph=True, allow_unused=True
    )
    squares = [s.reshape(len(mix), -1).square().sum(dim=1) for s in slopes if s is not None]
    slope = (torch.stack(squares or [0 * mix]).sum(dim=0) + 1e-12).sqrt()
    return (slope - free_slope).relu().square().mean()
