"""The bodies of requests and answers, which also make the OpenAPI description."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from fairseq_dlsm.cli.server import limits
from fairseq_dlsm.rewriting.options import MOST_CANDIDATES

Text = Annotated[str, StringConstraints(min_length=0)]
"""A string. With any constraint, pydantic also refuses half of a character, which JSON can spell."""
Terms = Annotated[list[Annotated[str, StringConstraints(max_length=200)]], Field(max_length=limits.TERMS)]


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

    def options(self) -> dict[str, Any]:
        """The arguments of `Model.rewrite`."""
        return self.model_dump(exclude={"texts", "nbest"}) | {"alternatives": (self.nbest or 1) - 1}


class Record(BaseModel):
    """What `dlsm transfer --json` prints for a line."""

    source: str
    text: str
    changed: bool
    confidence: float = Field(description="From 0 to 1, that the rewrite is sound.")
    reason: str | None = Field(None, description="Why a rewrite was withheld, or forced.")
    withheld: str | None = Field(None, description="The rewrite that was not used.")
    alternatives: list[str] = Field([], description="The next best rewrites.")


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


class Document(Body):
    name: Text = Field("the text", description="Its suffix tells the format. No file of that name is read.")
    content: Text = Field(description=f"At most {limits.DOCUMENT_CHARACTERS:,} characters.")
    format: str | None = None
    column: str | None = None
    headings: bool = False


class Sentence(BaseModel):
    passage: int = Field(description="Sentences of one paragraph, cue or cell share it.")
    line: int = Field(description="Where that passage starts.")
    text: str
    literals: dict[str, tuple[str, str]] = Field(description="For each placeholder, its spelling and its words.")


class Opened(BaseModel):
    format: str
    sentences: list[Sentence]
    columns: list[str] = Field([], description="If there are any, ask again with one of them as the column.")


class Finished(Document):
    texts: list[Text] = Field(description="What is to stand for each of the document's sentences.")


class Written(BaseModel):
    content: str
    misfits: list[int] = Field(description="The indices of the texts that were left out, as they alter the markup.")
