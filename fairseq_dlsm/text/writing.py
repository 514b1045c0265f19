"""The import path that release 0.1 gave `storage.writing.whole_file`."""

from fairseq_dlsm.storage.writing import whole_file

__all__ = ["whole_file"]
