"""Let `fairseq-train` take a Transformer's shape from the checkpoint that it goes on from."""

from typing import Any

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import first_checkpoint, read_checkpoint
from fairseq_dlsm.models.dictionary import check_same_symbols
from fairseq_dlsm.models.transformer import ARCH, TransformerConfig
from fairseq_dlsm.tasks.data.folder import DataFolder
from fairseq_dlsm.tasks.transfer_config import shard_paths
from fairseq_dlsm.tasks.transfer_state import TransferState

SHAPE = (
    *("embed_dim", "ffn_dim", "layers", "heads", "positions"),
    *("activation_fn", "layer_norm_eps", "separate_embeddings", "output_transform", "domain_bias"),
)


def adopt_checkpoint(cfg: Any) -> None:
    """Edit fairseq's settings to fit the run's last checkpoint or, before there is one, --finetune-from-model.

    Every checkpoint of the run then describes itself, and the converted file is needed no more.
    """
    if getattr(cfg.model, "_name", None) != ARCH or (path := first_checkpoint(cfg.checkpoint)) is None:
        return
    state = read_checkpoint(path)
    shape = (state.get("cfg") or {}).get("model")
    if not isinstance(shape, dict) or shape.get("_name") != ARCH:
        raise UserError(f"{path} holds no {ARCH}; name a checkpoint of one, or make one with dlsm convert")
    shape = {"domain_bias": False, **shape}  # Checkpoints of 0.1 do not name it.
    for name in SHAPE:
        if (given := getattr(cfg.model, name)) not in (shape[name], getattr(TransformerConfig, name)):
            raise UserError(f"--{name.replace('_', '-')} is {given}, but {shape[name]} in {path}; leave the flag out")
        setattr(cfg.model, name, shape[name])

    stored, folder = (
        TransferState.from_checkpoint(state.get("task_state") or {}),
        DataFolder(shard_paths(cfg.task.data)[0]),
    )
    if (dictionary := folder.dictionary()) is None:  # The task says what is wrong with the folder.
        return
    remedy = "give dlsm prepare the model's --dictionary"
    check_same_symbols(stored.symbols, str(path), dictionary[0], str(dictionary[1]), remedy)
    domains = cfg.task.domains.split(",") if cfg.task.domains else folder.domains()
    if not set(stored.domains) <= set(domains) or (cfg.task.domains and len(domains) != len(stored.domains)):
        raise UserError(
            f"{path} has the domains {', '.join(stored.domains)}, not {', '.join(domains)}; "
            "give dlsm convert the data's --domains"
        )
    cfg.task.domains = ",".join(stored.domains)  # Their order is that of the language embeddings.
