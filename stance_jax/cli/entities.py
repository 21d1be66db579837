"""Sorts an event's entities into those that two parties agree on, differ on, or raise alone."""

PURPOSES = {
    "entity_column": "The entities.",
    "party_column": "The authors' parties.",
    "label_column": "Gold or predicted sentiments. By default `prediction`.",
    "event": "Use only the rows of this event.",
    "event_column": "Where --event is looked for.",
    "parties": "Two, with a comma between. By default the largest.",
    "min_rows": "A party needs so many rows on an entity.",
}
