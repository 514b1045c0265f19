"""The teacher's search, against transformers' own."""

import pytest
import tiny_pretrained
import torch
import transformers

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.pipeline.teaching.teacher import Teacher


@pytest.fixture(scope="module")
def teacher():
    tokenizer = tiny_pretrained.tokenizer("llama")
    model = tiny_pretrained.network("llama", len(tokenizer))
    with torch.no_grad():
        for weight in model.parameters():  # So that attention is sharp, and a wrong mask shows.
            weight *= 30 if weight.dim() == 2 else 1
        model.lm_head.weight[tokenizer.eos_token_id] *= 2
    return Teacher(model, tokenizer)


def plainly(teacher, request, limit):
    ids = list(request)
    for _ in range(limit + 1):
        piece = int(teacher.model(torch.tensor([ids])).logits[0, -1].argmax())
        if piece == teacher.tokenizer.eos_token_id or "\n" in teacher.tokenizer.decode([piece]):
            return ids[len(request) :]
        ids.append(piece)
    return []


def test_requests_in_one_row_get_the_answers_that_they_get_alone(teacher):
    requests = [[7, 8, 9, *range(20 * row + 5, 21 * row + 6)] for row in range(12)] + [[7, 8, 9, 5]]
    limits = [15] * len(requests)
    expected = [plainly(teacher, request, 15) for request in requests]
    assert 2 < sum(map(bool, expected)) < len(expected)  # Some end, and some run on.
    assert teacher.continuations(requests, limits) == expected
    assert teacher.continuations(requests[::-1], limits) == expected[::-1]  # From the cache of their common start.
    assert teacher.continuations(requests[:1], limits) == expected[:1]


def test_a_sliding_window_that_is_shorter_than_the_row_changes_nothing(teacher):
    settings = {name: value for name, value in teacher.model.config.to_dict().items() if name != "model_type"}
    model = transformers.MistralForCausalLM(transformers.MistralConfig(**settings, sliding_window=32)).eval()
    model.load_state_dict(teacher.model.state_dict())
    requests = [[7, 8, 9, *range(20 * row + 5, 21 * row + 6)] for row in range(12)]
    expected = teacher.continuations(requests, [15] * 12)
    assert any(expected) and Teacher(model, teacher.tokenizer).continuations(requests, [15] * 12) == expected


def test_a_template_without_a_system_role_gets_the_rest_of_the_chat(tmp_path):
    template = tiny_pretrained.write_teacher(tmp_path) / "chat_template.jinja"
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
    template.write_text(refusal + template.read_text())
    strict = Teacher.open(str(tmp_path), "cpu")
    assert "Rewrite this rude" in strict.tokenizer.decode(strict._request("We walked.", "a", "b"))[:30]


def test_a_model_without_a_chat_template_is_refused(hub):
    with pytest.raises(UserError, match="no chat template; give --teacher"):
        Teacher.open(str(hub / "llama"), "cpu")
