"""Labels every row of a table. After a kill, the same command goes on from where it was."""

PURPOSES = {
    "labels": "With commas between. By default the run's, or favor,against,none.",
    "targets": "Several targets, with commas between. The output has a row a post and target.",
    "parent_column": "The post that each one replies to, which the model then reads too.",
    "hide_names": "People whom targets name, with commas between. The model reads a placeholder.",
    "record": "A JSON file to note the model and settings in, for `report` on another computer.",
    "codebook": "For an LLM: a text file with your instructions.",
    "examples": "For an LLM: a table of labelled examples, with text, target and label.",
    "dataset": "Use the labels that the run learnt from this dataset.",
    "long": "cut, the default, or windows: read all of a long text, and give the deciding passage.",
    "out_of_fold": "Rows that `fit` learnt from get cross-validated predictions, for `shares`.",
    "entity_column": "For a grounding run: the entities. By default `entity` or `explanation`.",
    "author_column": "For a grounding run: the authors. By default `author` or `party`.",
    "event_column": "For a grounding run: the events. By default `event`.",
    "time_column": "For a grounding run: when each was posted. By default `time`, if there is one.",
    "context": "For a grounding run: a folder of tables that add to those it was trained with.",
}
