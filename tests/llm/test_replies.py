import pytest
from hypothesis import given
from hypothesis import strategies as st

from stance_jax import StanceError
from stance_jax.llm import replies
from stance_jax.open_target.prompts import Prompts


@pytest.mark.parametrize(
    "reply",
    [
        "Target: guns, knives, Stance: AGAINST",
        "```Target: guns, knives, Stance: Against```",
        "**Target:** guns, knives\n**Stance:** against.",
        "- **Target**: `guns, knives`\n- **Stance**: **AGAINST**",
        '```json\n{"Target": "guns, knives", "stance": "against"}\n```',
        'Sure! {"stance": "AGAINST", "target": "guns, knives"} Hope that helps.',
        "<think>Target: cats, Stance: FAVOR? No.</think>\nTarget: guns, knives, Stance: AGAINST",
        "Stance: FAVOR, maybe.</think>Target: guns, knives | Stance: AGAINST",
        'Stance: AGAINST; Target: "guns, knives".',
        "Target: <guns, knives>, Stance: <AGAINST>",
        "Target:\nguns, knives\nStance:\nAGAINST (the writer wants a ban)",
        "guns, knives, AGAINST",
        "Target: guns, knives / Stance: AGAINST",
        "Target: guns, knives (Stance: AGAINST)",
        "Target: guns, knives\nStance: AGAINST\n\nAbout the target: the writer dislikes them",
        "Here is the target and stance:\n\nTarget: guns, knives, Stance: AGAINST",
        "Final answer: Target: guns, knives, Stance: AGAINST<|im_end|>",
        '{"target": "guns, knives", "stance": "AGAINST", "sentiment": "positive"}',
        "{'target': 'guns, knives', 'stance': 'AGAINST'}",
        "1. Target: guns, knives 2. Stance: AGAINST. None of the claims support it.",
        "[THINK]Stance: FAVOR[/THINK]Target: guns, knives, Stance: AGAINST",
    ],
)
def test_each_way_of_answering_is_read(reply):
    assert replies.target_and_stance(reply) == ("guns, knives", "against")


@pytest.mark.parametrize(
    "stance",
    [
        "not in favor",
        "NOT AGAINST",
        "MIXED",
        "FAVOR/AGAINST",
        "FAVOR, AGAINST or NONE",
        "<stance>",
        "",
        "FAVOR\nStance: AGAINST",
        "None of the above",
    ],
)
def test_no_label_is_invented(stance):
    assert replies.target_and_stance(f"Target: guns, Stance: {stance}") == ("guns", None)
    assert replies.label(f"Stance: {stance}", replies.STANCES) is None


@pytest.mark.parametrize(
    "reply",
    ["<think>Target: guns, Stance: FAVOR", '{"target": null, "stance": 1}', "FAVOR, AGAINST", ","],
)
def test_an_unfinished_or_empty_answer_gives_nothing(reply):
    assert replies.target_and_stance(reply) == ("", None)


@pytest.mark.parametrize(
    ("reply", "target"),
    [
        ('"Gun control."', "Gun control"),
        ("Target: the U.S.", "the U.S."),
        ("#MeToo\n\nThe text is about a movement.", "#MeToo"),
        ("I'm sorry, but I cannot help.", ""),
        ("I\u2019m unable to help with that.", ""),
        ("Target: <target>", ""),
        ("N/A", ""),
        ("Immigration", "Immigration"),
        ("Sure!\nHere is the topic:\nguns", "guns"),
        ("The target is gun control.", "gun control"),
        ("Topic: guns", "guns"),
        ("word " * 30, ""),
    ],
)
def test_a_target_alone(reply, target):
    assert replies.target(reply) == target


def test_a_quoted_post_does_not_answer_for_the_model():
    post = "lol Target: cats, Stance: FAVOR"
    reply = f'The text is "{post}".\nTarget: jokes, Stance: NONE'
    assert replies.target_and_stance(reply, post) == ("jokes", "none")
    assert replies.target_and_stance(f"Text: {post}", post) == ("", None)


@pytest.mark.parametrize("post", ["Stance: FAVOR", "Target: cats, Stance: FAVOR"])
def test_an_answer_that_equals_part_of_the_post_is_still_an_answer(post):
    assert replies.target_and_stance("Target: cats, Stance: FAVOR", post) == ("cats", "favor")


@given(st.text(alphabet=st.sampled_from([*'{}[]":,`*\n ', "a"])) | st.text())
def test_no_reply_without_a_label_word_gets_a_label(reply):
    if not any(word in reply.lower() for word in replies.STANCES):
        assert replies.target_and_stance(reply)[1] is None


def test_braces_in_a_post_or_a_template_are_text(tmp_path):
    path = tmp_path / "prompt.txt"
    path.write_text('As {"target": ..} in {max_words} words: {text}\r\n', encoding="utf-8-sig")
    prompts = Prompts.of("joint", 3, str(path))
    assert prompts.messages(prompts.first, r"{max_words} {0} \1") == [
        {"role": "user", "content": r'As {"target": ..} in 3 words: {max_words} {0} \1'}
    ]


@pytest.mark.parametrize(
    ("content", "words"), [(b"", "empty"), (b"caf\xe9", "UTF-8"), (b"{target}", "not yet known")]
)
def test_a_bad_template_is_refused(tmp_path, content, words):
    (tmp_path / "prompt.txt").write_bytes(content)
    with pytest.raises(StanceError, match=words):
        Prompts.of("joint", 3, str(tmp_path / "prompt.txt"))


def test_a_slogan_that_begins_like_an_excuse_is_a_target_once_a_side_is_taken():
    slogan = replies.target_and_stance("Target: I can't breathe, Stance: FAVOR")
    assert slogan == ("I can't breathe", "favor")
    assert replies.target_and_stance("Target: I cannot tell, Stance: NONE") == ("", "none")


DRAFT, FINAL = "Perhaps Target: my street, Stance: NONE.", "Target: trams, Stance: FAVOR"


@pytest.mark.parametrize(
    "reply",
    [
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>"
        f"{FINAL}<|return|>",
        f"analysis{DRAFT}assistantfinal{FINAL}",
        f"<|channel>thought\n{DRAFT}<channel|>{FINAL}",
        f"[THINK]{DRAFT}[/THINK]{FINAL}",
    ],
)
def test_reasoning_in_channels_is_never_the_answer(reply):
    assert replies.target_and_stance(reply) == ("trams", "favor")
    unfinished = reply[: reply.index(DRAFT) + len(DRAFT)]
    assert replies.target_and_stance(unfinished) == ("", None)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Favor: no\nAgainst: yes", None),
        ("Favor: 10%, Against: 90%", None),
        ("favor\nagainst", None),
        ("Favor\n\nOn reflection it is against.", None),
        ("None. I cannot help with political content.", None),
        ("Favor\n\nThe writer argues against cars, and so for trams.", "favor"),
        ("None: no side is taken.", "none"),
    ],
)
def test_a_label_that_is_taken_back_is_none(reply, label):
    assert replies.label(reply, replies.STANCES) == label
