"""What the tasks that rewrite text have in common."""

from fairseq.tasks import FairseqTask

from fairseq_dlsm.models.dictionary import OpenDictionary


class OneDictionaryTask(FairseqTask):
    """A task that reads and writes by the same dictionary."""

    dictionary: OpenDictionary

    @property
    def source_dictionary(self) -> OpenDictionary:
        return self.dictionary

    @property
    def target_dictionary(self) -> OpenDictionary:
        return self.dictionary
