"""What the server of `forked.py` does once, so that no command has to: all the slow imports but this package's."""

import gc
import sys
import warnings

import fairseq.trainer  # noqa: F401
import matplotlib.figure  # noqa: F401
import numba  # noqa: F401
import pytest  # noqa: F401
import scipy.optimize  # noqa: F401
import tensorboardX  # noqa: F401
import torch._dynamo  # noqa: F401
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from transformers import AutoModel, AutoTokenizer, BartModel, BertModel, LlamaModel, RobertaModel, T5Model  # noqa: F401

sys.dont_write_bytecode = False
with warnings.catch_warnings():  # Hydra's parser of flags builds its tables as it goes.
    warnings.simplefilter("ignore")
    _words = ["data", "--task", "language_modeling", "--arch", "lstm_lm", "--optimizer", "adam", "--lr", "0.1"]
    convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), _words))
gc.freeze()  # Else each collection in a fork walks through all of torch's objects, and copies their pages.
gc.set_threshold(20_000)
