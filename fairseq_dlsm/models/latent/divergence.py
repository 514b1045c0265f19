"""The KL term of the ELBO, KL(q(y | x) || prior(y)) = -H(q) - E_q[log prior(y)] (Eq. 3 and 5).

Each function returns one estimate a sentence, (B,). Without `entropy`, the -H(q) part is left out: that is BT+NLL.
"""

from torch import Tensor

from fairseq_dlsm.models.latent.interfaces import Distribution, Prior
from fairseq_dlsm.models.latent.rollout import Rollout
from fairseq_dlsm.models.latent.sentences import Sentences


def sampled_kl(latent: Rollout, prior: Prior, entropy: bool = True) -> Tensor:
    """log q(y | x) - log prior(y) at one sample y."""
    y = latent.sentences
    log_prior = y.pick(prior.predict(y))
    return y.unpack(latent.log_q - log_prior if entropy else -log_prior).sum(1)


def stepwise_kl(y: Sentences, q: Distribution, prior: Prior, entropy: bool = True) -> Tensor:
    """The KL between the next-word distributions of q and the prior, summed over the prefixes of y.

    Each step is exact, but the sum is not the KL between sentences. Its mean is that KL only if y is sampled from q,
    not if y is greedy. Its gradient holds the prefixes fixed, so it leaves out how a word changes the later steps.
    """
    log_prior = q.coarsen(prior.predict(y))
    gap = q.log_probs - log_prior if entropy else -log_prior
    return y.unpack((q.log_probs.exp() * gap).sum(1)).sum(1)
