"""What the server of `forked.py` does once, so that no command has to: all the slow imports but this package's."""

# ruff: noqa: E402, F401
import gc
import logging
import sys
import warnings

logging.root.addHandler(logging.NullHandler())  # Else importing fairseq sets up a log of everything.

import fairseq.trainer
import matplotlib.figure
import numba
import pytest
import scipy.optimize
import tensorboardX
import torch._dynamo
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from transformers import AutoModel, AutoTokenizer, BartModel, BertModel, LlamaModel, RobertaModel, T5Model

sys.dont_write_bytecode = False
with warnings.catch_warnings():  # Hydra's parser of flags builds its tables as it goes.
    warnings.simplefilter("ignore")
    _words = ["data", "--task", "language_modeling", "--arch", "lstm_lm", "--optimizer", "adam", "--lr", "0.1"]
    convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), _words))
gc.freeze()  # Else each collection in a fork walks through all of torch's objects, and copies their pages.
gc.set_threshold(20_000)
