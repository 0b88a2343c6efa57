"""The discriminators' losses, gradient penalty and reward forms, as pure functions.

D is the probability that a sample is the expert's. The expert logit is f = log D − log(1 − D).
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

# The reward as a function of the expert logit. Kostrikov et al. (2019) discuss the signs' biases.
REWARD_FORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "logit": lambda expert_logit: expert_logit,  # log D − log(1 − D), as in AIRL
    "positive": softplus,  # −log(1 − D), which is positive and so rewards stalling
    "negative": logsigmoid,  # log D, which is negative and so rewards ending early
}


def logistic_loss(expert_logits: Tensor, policy_logits: Tensor) -> Tensor:
    """GAIL's binary cross-entropy (Ho and Ermon 2016), with the expert as the positive class.

        L = −Σ_expert log D − Σ_policy log(1 − D)

    At its optimum, f is the log of the expert's density over the policy's. The arguments are f on
    the expert's samples and f on the policy's, each of shape `(samples,)`.
    """
    return softplus(-expert_logits).sum() + softplus(policy_logits).sum()


def wasserstein_loss(expert_scores: Tensor, policy_scores: Tensor) -> Tensor:
    """The critic's loss of the Wasserstein GAN (Arjovsky, Chintala and Bottou 2017).

        L = Σ_policy f − Σ_expert f + 0.05 Σ_both f²

    The Wasserstein distance leaves the offset of f free, and an offset acts as a reward for
    surviving or for ending. The last term settles it with a small pull towards 0. Each argument
    has shape `(samples,)`.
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
    """A penalty on the slope of f between the expert's and the policy's samples.

        x = (1 − ε) x_expert + ε x_policy
        L = mean of max(0, ‖∇f(x)‖ − free_slope)²

    With `free_slope=1` this is the one-sided form of the penalty of Gulrajani et al. (2017). With
    0 it is the zero-centred penalty of Thanh-Tung, Tran and Venkatesh (2019).

    Args:
        logits: the function f, from its inputs to `(samples,)`.
        expert: the inputs of f for the expert's samples, each `(samples, ...)`.
        policy: the same for the policy's samples.
        mix: `(samples,)` the weights ε, from 0 to 1.
        free_slope: the slope up to which there is no penalty.
    """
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
