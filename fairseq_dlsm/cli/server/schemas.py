"""The bodies of requests and answers, which also make the OpenAPI description."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from fairseq_dlsm.cli.server import limits
from fairseq_dlsm.rewriting.options import MOST_CANDIDATES

Text = Annotated[str, StringConstraints(min_length=0)]
"""A string. With any constraint, pydantic also refuses half of a character, which JSON can spell."""
Index = Annotated[int, Field(ge=0)]
Term = Annotated[str, StringConstraints(max_length=200)]
Terms = Annotated[list[Term], Field(max_length=limits.TERMS)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Transfer(Body):
    texts: list[Text] = Field(description=f"At most {limits.TEXTS}, with {limits.CHARACTERS:,} characters in all.")
    to: str = Field(description="The domain to write in.")
    source: str | None = Field(None, description="The texts' domain. By default it is the likeliest other one.")
    strength: float | None = Field(None, ge=0, le=1, description="0 keeps the content, and 1 changes the style.")
    beam: int = Field(5, ge=1, le=MOST_CANDIDATES, description="The width of the search.")
    nbest: int | None = Field(None, ge=1, le=MOST_CANDIDATES, description="Add up to nbest - 1 alternatives.")
    checks: bool = Field(True, description="False checks and withholds nothing.")
    min_confidence: float | None = Field(None, ge=0, le=1, description="Rewrites below it are withheld.")
    keep: Terms = Field([], description="Words and phrases that must stay as they are.")
    avoid: Terms = Field([], description="Words and phrases that the output must not have.")
    replace: dict[Term, Term] | None = Field(None, max_length=limits.TERMS, description="What each term must become.")

    def options(self) -> dict[str, Any]:
        """The arguments of `Model.rewrite`."""
        return self.model_dump(exclude={"texts", "nbest"}) | {"alternatives": (self.nbest or 1) - 1}


class Record(BaseModel):
    """What `dlsm transfer --json` prints for a line."""

    source: str
    text: str
    changed: bool
    confidence: float = Field(description="From 0 to 1, that the rewrite is sound.")
    reason: str | None = Field(None, description="Why a rewrite was withheld, or the text was left as it is.")
    withheld: str | None = Field(None, description="The rewrite that was not used.")
    alternatives: list[str] = Field([], description="The next best rewrites.")
    off_style: bool = Field(False, description="The text is still in the old style, or has a term to avoid.")
    unavoided: list[str] = Field([], description="The terms to avoid that it still has.")


class Results(BaseModel):
    results: list[Record]


class Lesson(Body):
    pairs: list[dict[Text, Text]] = Field(
        max_length=limits.TEXTS, description="Each maps domains to texts. Equal texts say that no edit is wanted."
    )


class Taught(BaseModel):
    added: int = Field(description="How many of the pairs were new to the model.")


class Health(BaseModel):
    status: str
    domains: list[str]
    strength: float
    min_confidence: float
    teachable: bool = Field(description="Whether the model learns from POST /teach.")
    waiting: int = Field(description="The number of requests in the queue.")


class Problem(BaseModel):
    detail: str
    field: str = Field(description="The field, header or limit at fault.")


class Kind(BaseModel):
    label: str
    suffix: str


class Offer(BaseModel):
    formats: dict[str, Kind]
    most_bytes: int


class Document(Body):
    name: Text = Field("The text", description="Its suffix tells the format. No file of that name is read.")
    content: Text = Field("", description="The document as text.")
    data: Text | None = Field(None, description="Or else its bytes, in base64.")
    format: str | None = None
    column: Text | None = None
    headings: bool = False


class Mark(BaseModel):
    """A link or an emphasis. Its place counts code points."""

    start: int
    end: int
    kind: str = Field(description="link, bold, italic or other.")
    target: str = Field(description="A link's address.")


class Prose(BaseModel):
    text: Text
    literals: dict[str, tuple[Text, Text]] = Field(description="For each placeholder, its spelling and its words.")


class Sentence(Prose):
    passage: int = Field(description="Sentences of one paragraph, cue or cell share it.")
    line: int = Field(description="Where that passage starts.")
    marks: list[Mark]


class Column(BaseModel):
    name: str
    sample: str = Field(description="Its first text.")
    likeliest: bool


class Opened(BaseModel):
    format: str
    encoding: str | None = Field(default=None, description="The one in which it is read and written, if it is text.")
    key: str = Field(default="", description="It stands for the document, until a request is answered with 410.")
    sentences: list[Sentence] = []
    skipped: dict[str, int] = Field(default={}, description="For each reason, the number of passages that stay.")
    columns: list[Column] = Field(default=[], description="If there are any, ask again with one as the column.")


class About(Body):
    key: str


class Asked(About):
    sentences: list[Index] = Field(max_length=limits.TEXTS)
    to: str
    source: str | None = None
    strength: float | None = Field(None, ge=0, le=1)


class Proposal(Record):
    marks: list[Mark] = []
    misfit: bool = Field(False, description="The rewrite was withheld as it would alter the markup.")


class Proposals(BaseModel):
    results: list[Proposal]


class Edit(Body):
    index: Index
    text: Text


class Attempt(About, Edit):
    pass


class Tried(BaseModel):
    fits: bool
    marks: list[Mark]


class Finished(About):
    edits: list[Edit]


class Written(BaseModel):
    data: str = Field(description="In base64.")
    text: str | None = Field(description="The same as text, unless the document is an archive.")
    misfits: list[int] = Field(description="The sentences whose edits were left out, as they alter the markup.")


class Decision(Edit):
    source: str
    to: str


class Saved(About):
    sentences: list[Prose] = Field(description="As an earlier release found them.")
    decisions: list[Decision]


class Carried(BaseModel):
    same: dict[int, int] = Field(description="The new index of each sentence that is read as before.")
    moved: list[Decision] = Field(description="The decisions on the other sentences, as decisions on the new ones.")
    lost: list[int] = Field(description="The places of the decisions whose words are no longer prose.")
