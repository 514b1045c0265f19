"""Untrained networks and priors that are small enough to enumerate."""

import argparse
import itertools
from collections.abc import Sequence

import torch
from fairseq.models import ARCH_MODEL_REGISTRY, lstm_lm, transformer_lm
from torch import Tensor

import fairseq_dlsm.plugin  # noqa: F401
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.domain_priors import Priors
from fairseq_dlsm.models.latent.interfaces import Stepper, Transducer
from fairseq_dlsm.models.latent.sentences import EOS, UNK, Sentences
from fairseq_dlsm.models.light import LightConfig, LightModel
from fairseq_dlsm.models.lstm import LSTMConfig, LSTMModel
from fairseq_dlsm.models.priors import LanguageModel
from fairseq_dlsm.models.transformer import TransformerConfig, TransformerModel
from fairseq_dlsm.tasks.data.dataset import padded

ARCHITECTURES = ("lstm", "light", "transformer")
NETWORKS = (*ARCHITECTURES, *(f"untied {name}" for name in ARCHITECTURES))
PRIOR_SETTINGS = {
    "lstm_lm": {"decoder_embed_dim": 6, "decoder_hidden_size": 8, "decoder_out_embed_dim": 8},
    "transformer_lm": {
        "decoder_embed_dim": 8,
        "decoder_ffn_embed_dim": 8,
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
    },
}


def vocabulary(words: int) -> OpenDictionary:
    """The four special symbols, `words` words, and one of fairseq's fillers."""
    return OpenDictionary(["<s>", "<pad>", "</s>", "<unk>", *(f"w{n}" for n in range(words)), "madeupword0000"])


def model(name: str, dictionary: OpenDictionary, dropout: float = 0.0, domains: int = 2) -> torch.nn.Module:
    """One of NETWORKS as a fairseq model. The light one's shortlist holds half of the words."""
    kind, cfg = {
        "lstm": (LSTMModel, LSTMConfig(embed_dim=6, hidden_dim=8, pool_window=2)),
        "light": (LightModel, LightConfig(embed_dim=6, hidden_dim=8, shortlist=(len(dictionary) + 3) // 2)),
        "transformer": (TransformerModel, TransformerConfig(embed_dim=8, ffn_dim=8, layers=1, heads=2, positions=80)),
    }[name.split()[-1]]
    cfg.dropout, cfg.untie_directions = dropout, name.startswith("untied")
    torch.manual_seed(0)
    task = argparse.Namespace(source_dictionary=dictionary, domains=range(domains), copy_table=lambda: None)
    built = kind.build_model(cfg, task)
    if name.endswith("lstm"):
        _sharpen(built)
    return built


def network(name: str, dictionary: OpenDictionary, dropout: float = 0.0) -> Transducer:
    return model(name, dictionary, dropout).network


def _sharpen(module: torch.nn.Module) -> None:
    """A fresh LSTM predicts almost evenly, which would hide most mistakes."""
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.6)


def priors(dictionary: OpenDictionary, family: str = "lstm_lm", domains: int = 2, **changes: object) -> Priors:
    """Priors that were trained with dropout."""
    settings = {"arch": family, "criterion": "cross_entropy", "add_bos_token": False, "tokens_per_sample": 128}
    settings |= {"dropout": 0.3, **PRIOR_SETTINGS[family], **changes}
    task = argparse.Namespace(dictionary=dictionary, source_dictionary=dictionary, target_dictionary=dictionary)
    models = []
    for domain in range(domains):
        torch.manual_seed(10 + domain)
        args = argparse.Namespace(**settings)
        {"lstm_lm": lstm_lm.base_architecture, "transformer_lm": transformer_lm.base_lm_architecture}[family](args)
        fresh = ARCH_MODEL_REGISTRY[family].build_model(args, task)
        _sharpen(fresh)
        models.append(LanguageModel({"settings": vars(args), "weights": fresh.state_dict()}, dictionary))
    return Priors(models)


def sentences(rows: Sequence[Sequence[int]], domain: int | Sequence[int]) -> Sentences:
    """A batch of `rows` as they are: the caller adds EOS."""
    return Sentences.of(padded([torch.tensor(row) for row in rows]), torch.tensor(domain).expand(len(rows)).clone())


def mixed_batch() -> Sentences:
    """Both domains, unsorted lengths, a repeated word and an unknown one, for `vocabulary(8)`."""
    rows = [[4, 9, 5], [7, 10, 4, 10, 6, 11, 5], [8], [5, UNK, 6, 5], [11, 4]]
    return sentences([[*row, EOS] for row in rows], [0, 1, 1, 0, 1])


def alone(batch: Sentences, row: int) -> Sentences:
    return sentences([batch.tokens[row, : batch.lengths[row]].tolist()], int(batch.domain[row]))


def every_sentence(dictionary: OpenDictionary, limit: int) -> list[list[int]]:
    """All that can be written in at most `limit` words with EOS."""
    words = range(UNK, len(dictionary) - 1)
    return [[*row, EOS] for length in range(limit) for row in itertools.product(words, repeat=length)]


def step_through(stepper: Stepper, target: Sentences) -> Tensor:
    """(N, C) what a stepper predicts along `target`."""
    words = [None, *target.tokens[:, :-1].unbind(1)]
    return target.pack(torch.stack([stepper.step(word).log_probs for word in words], 1))


def word_scores(net: Transducer, source: Sentences, target: Sentences) -> Tensor:
    """(B, T) teacher-forced log-probabilities of `target`, from as many sources or from one."""
    count = len(target.tokens)
    source = Sentences.of(source.tokens.expand(count, -1), source.domain.expand(count))
    return target.unpack(target.pick(net.predict(net.encode(source), target).log_probs))


def gradient(loss: Tensor, module: torch.nn.Module) -> Tensor:
    """The gradient of all parameters as one vector."""
    parameters = list(module.parameters())
    return torch.cat([grad.flatten() for grad in torch.autograd.grad(loss, parameters, materialize_grads=True)])
