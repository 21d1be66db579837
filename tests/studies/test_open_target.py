import json

import numpy as np
import pytest
import transformers

import stance_jax
from stance_jax.data.store import DataStore
from stance_jax.data.tokens import Tokenizer
from stance_jax.llm import replies
from stance_jax.models import hub
from stance_jax.open_target import words
from stance_jax.runtime.errors import StanceError
from stance_jax.studies.akash import open_target_measures
from stance_jax.studies.runner import run_study
from tests.helpers import make_tiny, read_csv, write_csv
from tests.mock_llm import failure


@pytest.fixture(scope="module")
def rows(second_manual_dir):
    store = DataStore(manual_dir=second_manual_dir)
    return store.read(*store.prepare("otsd"), "test")


def test_the_split_is_the_papers_row_for_row(rows):
    explicit = [words.is_explicit(row.text, row.target) for row in rows]
    assert explicit == [row.mention == "explicit" for row in rows]
    assert (sum(explicit), len(rows)) == (1804, 3000)


@pytest.mark.parametrize(
    ("file", "column", "expected"),
    [
        ("explicit", "n_sd", 46.84),
        ("implicit", "n_sd", 36.40),
        ("explicit", "plus_sd", 44.78),
        ("implicit", "plus_sd", 37.50),
    ],
)
def test_score_on_the_stored_answers(cli, second_manual_dir, tmp_path, file, column, expected):
    path, column = second_manual_dir / f"otsd/tse_{file}.csv", f"gpt4_stance_tg_{column}"
    recased = [
        {"GT Stance": row["GT Stance"].title(), column: row[column].lower()}
        for row in read_csv(path)
    ]
    for table in path, write_csv(tmp_path / "recased.csv", recased):
        result = cli("score", input=table, gold_column="GT Stance", predicted_column=column)
        assert json.loads(result.out)["macro_f1"] == pytest.approx(expected, abs=0.005)


def test_the_parser_agrees_with_the_stored_columns(rows):
    agrees = np.mean(
        [
            replies.target_and_stance(row.gpt4o_joint_reply, row.text)
            == (row.gpt4o_joint_target.strip(), row.gpt4o_joint_stance.lower())
            for row in rows
        ]
    )
    parses = np.mean([all(replies.target_and_stance(r.gpt35_joint_reply, r.text)) for r in rows])
    print(f"GPT-4o: {agrees:.2%} agree. GPT-3.5: {parses:.2%} parse.")
    assert min(agrees, parses) >= 0.99


def test_the_judges_data_has_19_targets(second_manual_dir):
    store = DataStore(manual_dir=second_manual_dir)
    (choice,) = store.prepare("tse")
    assert store.sizes(choice) == {"train": 42258, "dev": 5394, "test": 0}
    assert len({row.target for row in store.read(choice, "dev")}) == 19


def test_bertweets_tokenizer_is_stored_with_a_run(tmp_path):
    (tmp_path / "vocab.txt").write_text("a 1\nb@@ 1\nb 1\nab 1\n")
    (tmp_path / "bpe.codes").write_text("a b</w> 1\n")
    theirs = transformers.BertweetTokenizer(
        str(tmp_path / "vocab.txt"), str(tmp_path / "bpe.codes")
    )
    theirs.save_pretrained(tmp_path / "saved")
    (tmp_path / "bpe.codes").replace(tmp_path / "saved" / "bpe.codes")
    ours = Tokenizer.from_files(Tokenizer(tmp_path / "saved", 100, 1).to_files(), 100, 1)
    assert ours.encode(["ab ba"], ["b"], 16).ids.tolist() == theirs("ab ba", "b")["input_ids"]


@pytest.fixture(scope="module")
def judge(roberta, tmp_path_factory):
    """BERTweet cannot be had, so the recipe falls back."""
    folder, find = tmp_path_factory.mktemp("judge"), hub.find

    def no_bertweet(name):
        if "bertweet" in name:
            raise hub.Unavailable("Not here.")
        return find(name)

    changes = {"model.fallback_encoder": str(roberta), "data.datasets": "sample_posts"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub, "find", no_bertweet)
        stance_jax.train(make_tiny("btsd", "vinai/bertweet-base", changes), folder)
    return folder


@pytest.mark.parametrize(
    ("scores", "is_sound"),
    [
        ((41.67, 35.3, 35.3, 31.02, 25.58, 18.66), True),  # The paper's.
        ((41, 35, 33, 31, 28, 27), False),
        ((41, 45, 43, 31, 25, 18), False),
        ((41, 35, 33, 31, 40, 18), False),
    ],
)
def test_a_judge_must_fall_far_and_in_order(scores, is_sound):
    check = dict(zip(open_target_measures.degraded_targets([], 0), scores, strict=True))
    assert open_target_measures.is_sound(check) is is_sound


def test_a_busy_server_gets_advice_that_a_study_can_follow(rows, judge, llm, bert, tmp_path):
    config = stance_jax.get_config("open_target")
    config.study.update(systems="stored", judge=str(judge), similarity_encoder=str(bert))
    config.study.update(llm_url=llm.url, llm_models="m", llm_concurrency=1, llm_retries=0)
    llm.answer = lambda request: failure(429, "Slow down")
    with pytest.raises(StanceError, match=r"raise --config\.study\.llm_retries"):
        run_study(config, tmp_path)
    prompts = [json.dumps(request["messages"]) for request in llm.requests]
    assert len(prompts) == len(set(prompts))


def test_the_study_scores_stored_live_and_local_systems(
    rows, judge, llm, nli, bert, roberta, tmp_path, cli, monkeypatch
):
    config = stance_jax.get_config("open_target")
    config.update_from_flattened_dict(
        {
            "model.encoder": str(nli),
            "data.eval_limit": 12,
            "study.systems": "stored,tse/mapped,local",
            "study.judge": str(judge),
            "study.llm_url": llm.url,
            "study.llm_models": "m",
            "study.phrase_encoder": str(bert),
            "study.similarity_encoder": str(bert),
        }
    )
    report = run_study(config, tmp_path)["report"]
    assert f"The judge started from {roberta}" in report
    assert "this judge fails the check" in report
    assert {s["btsd"] for s in json.loads((tmp_path / "results.json").read_text())["scores"]} == {
        None
    }
    monkeypatch.setattr(open_target_measures, "is_sound", lambda _: True)
    assert len(llm.requests) == 12 * 3 * (1 + 2)  # No repeat is answered from another's cache.

    generated = read_csv(tmp_path / "generated.csv")
    perfect = [
        {"text": row["text"], "predicted_target": row["reference"], "prediction": "FAVOR"}
        for row in generated
    ]
    config.study.outputs = f"oracle={write_csv(tmp_path / 'oracle.csv', perfect)}"
    cli(
        "sheets",
        input=tmp_path / "generated.csv",
        output=tmp_path / "rated",
        format="csv",
        raters=1,
    )
    sheet = tmp_path / "rated" / "rater_1.csv"
    write_csv(sheet, [row | {"score": "0.5"} for row in read_csv(sheet)])
    config.study.ratings = str(tmp_path / "rated")
    run_study(config, tmp_path)
    assert len(llm.requests) == 108

    results = json.loads((tmp_path / "results.json").read_text())
    scores = {(s["system"], s["half"], s["repeat"]): s for s in results["scores"]}
    oracle, live = scores["oracle", "explicit", 0], scores["m/joint", "explicit", 2]
    assert oracle["semsim"] == pytest.approx(1, abs=1e-5)
    assert oracle["btsd"] == results["btsd_check"][0]["btsd"]
    assert oracle["macro_f1"] == live["macro_f1"]  # Both always say favor.
    gold = [row["reference"] for row in generated if row["group"] == "explicit"]
    tokens = transformers.AutoTokenizer.from_pretrained(bert)(
        ["bike lanes", *gold], padding=True, return_tensors="pt"
    )
    vectors = (
        transformers.AutoModel.from_pretrained(bert)(**tokens)
        .last_hidden_state[:, 0]
        .detach()
        .numpy()
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert live["semsim"] == pytest.approx(np.mean(vectors[1:] @ vectors[0]), abs=1e-5)
    assert (live["words"], scores["m/joint", "explicit", 0]["human"]) == (2, 0.5)
