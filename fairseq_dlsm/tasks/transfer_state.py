"""The state of a training run, and the checks that a run may go on from a checkpoint."""

import os
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

from fairseq_dlsm import lexicon as lexicons
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import first_checkpoint, read_checkpoint
from fairseq_dlsm.models.dictionary import OpenDictionary, check_same_symbols
from fairseq_dlsm.models.domain_priors import Priors
from fairseq_dlsm.models.latent.sentences import UNK
from fairseq_dlsm.models.priors import LanguageModel, read_prior
from fairseq_dlsm.models.stored_state import StoredState
from fairseq_dlsm.models.word_tables import word_rates
from fairseq_dlsm.tasks.data.folder import DataFolder, evenly
from fairseq_dlsm.tasks.transfer_config import TransferConfig, check_strength, prior_paths, shard_paths
from fairseq_dlsm.text.frequencies import WordRates

COUNTED_SENTENCES = 60_000


@dataclass
class TransferState(StoredState):
    """The stored state, with what needs fairseq: making it from the flags, and reading its priors."""

    @classmethod
    def from_flags(cls, cfg: TransferConfig, folder: DataFolder, symbols: list[str]) -> "TransferState":
        """The state of a new training run."""
        domains = _named_domains(cfg, folder)
        state = cls(domains, symbols, folder.prepared.get("codec"))
        if cfg.lexicon:
            lexicon = lexicons.Lexicon.load(Path(cfg.lexicon))
            if missing := set(domains) - set(lexicon.domains):
                raise UserError(f"{cfg.lexicon} lacks the domain {min(missing)!r}; induce it from this corpus")
            state.lexicon_state = lexicon.to_state()
        if models := folder.prepared.get("pretrained"):
            counts = (len(folder.pairs("train", *two)) for two in combinations(domains, 2))
            pairs = min(counts) if cfg.pair_views and cfg.pair_share else 0
            state.pretrained = {**models, "pairs": pairs}
            if all(folder.prefix("train", domain) for domain in domains):
                state.whole_word_rates = _count_words(state, folder)
        if cfg.priors:
            state.priors = [os.path.abspath(path) for path in prior_paths(cfg.priors, domains)]
            if all(folder.prefix("train", domain) for domain in domains):
                streams = [folder.token_stream(domain) for domain in domains]
                state.word_rates = word_rates(streams, len(symbols))
                if state.codec.subwords:
                    state.whole_word_rates = _count_words(state, folder)
        if cfg.strength is not None:
            state.strength = check_strength(cfg.strength)
        return state

    def read_priors(self, dictionary_name: str) -> list[dict[str, Any]]:
        """The settings and weights of each prior."""
        for prior in self.priors or []:
            if isinstance(prior, str) and not os.path.exists(prior):
                raise UserError(f"the prior {prior} does not exist; say where the priors are with --priors")
        return [read_prior(p, self.symbols, dictionary_name) if isinstance(p, str) else p for p in self.priors or []]

    def load_priors(self, dictionary_name: str) -> Priors | None:
        """The priors, ready to run."""
        dictionary = OpenDictionary(self.symbols)
        models = [LanguageModel(prior, dictionary) for prior in self.read_priors(dictionary_name)]
        return Priors(models) if models else None


def _count_words(state: StoredState, folder: DataFolder) -> dict[str, Any]:
    """The rates of whole words, where the symbols are parts of words."""
    datasets = (folder.sentences("train", domain) for domain in state.domains)
    rows = ((data[i].tolist() for i in evenly(len(data), COUNTED_SENTENCES)) for data in datasets)
    texts = ([state.codec.join([state.symbols[i] for i in row if i > UNK]) for row in text] for text in rows)
    return WordRates.count(texts).to_state()


def _named_domains(cfg: TransferConfig, folder: DataFolder) -> list[str]:
    found = folder.domains()
    domains = cfg.domains.split(",") if cfg.domains else found
    if found and (unknown := [domain for domain in domains if domain not in found]):
        raise UserError(f"--domains: {folder.path} has no domain {unknown[0]!r}; choose from {', '.join(found)}")
    if len(set(domains)) < max(2, len(domains)):
        raise UserError(f"transfer needs two or more distinct domains, not {domains}; check --domains and the data")
    return domains


def check_start(cfg: Any) -> None:
    """fairseq-train goes on from any weights of the right shape, even if their ids meant other words or domains."""
    path, folder = first_checkpoint(cfg.checkpoint), DataFolder(shard_paths(cfg.task.data)[0])
    if path is None or (dictionary := folder.dictionary()) is None:
        return
    stored = TransferState.from_checkpoint(read_checkpoint(path).get("task_state") or {})
    remedy = "binarise the data with the model's dictionary, or choose another --save-dir"
    check_same_symbols(stored.symbols, str(path), dictionary[0], str(dictionary[1]), remedy)
    if (domains := _named_domains(cfg.task, folder)) != stored.domains:
        raise UserError(
            f"{path} has the domains {','.join(stored.domains)}, not {','.join(domains)}; "
            "repeat its --domains, or choose another --save-dir"
        )
    if stored.lexicon_state is not None and not cfg.task.lexicon:
        raise UserError(f"{path} was trained with a lexicon, and is of no use without it; repeat its --lexicon")


def check_pairs(cfg: Any) -> None:
    """Else the start would go by without learning anything."""
    if getattr(cfg.criterion, "start_from_pairs", False):
        folder = DataFolder(shard_paths(cfg.task.data)[0])
        sides = combinations(_named_domains(cfg.task, folder), 2)
        if not (cfg.task.pair_views and any(folder.pairs("train", *two) for two in sides)):
            raise UserError("--start-from-pairs needs pairs, and --pair-views above 0; give dlsm prepare some --pairs")


def check_references(cfg: Any) -> None:
    """Else fairseq-train would fail at its first validation, before it has saved anything."""
    if cfg.checkpoint.best_checkpoint_metric == "bleu":
        folder, split = DataFolder(shard_paths(cfg.task.data)[0]), cfg.dataset.valid_subset.split(",")[0]
        domains = _named_domains(cfg.task, folder)
        if not any(folder.prefix(split, f"{old}-{new}") for old, new in pairwise([*domains, domains[0]])):
            raise UserError(f"{folder.path} has no references for {split}; choose another --best-checkpoint-metric")
