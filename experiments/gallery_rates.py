"""A gallery's errors at the shipped threshold, on a protocol with strangers, less its dev rows."""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from script import markdown

from asmlip.gallery import Gallery
from asmlip.io import read_protocol


def tally(enrolment, probes, counter):
    """Enrol a new gallery, and count its decisions about every probe and every claim."""
    names = {row.speaker for row in enrolment}
    with tempfile.TemporaryDirectory() as scratch:
        gallery = Gallery(Path(scratch, "people.gallery"))
        gallery.enroll_list(enrolment)
        decisions = gallery.identify([row.clip for row in probes], top=len(names))
        threshold = gallery.threshold()
    for row, decision in zip(probes, decisions, strict=True):
        accepted = {name for name, score in decision.candidates if score >= threshold}
        if row.speaker in names:
            counter.update(true=1, rejected=int(row.speaker not in accepted))
            counter.update(missed=int(decision.speaker != row.speaker))
        else:
            counter.update(strangers=1, claims=len(names), accepted=len(accepted))
            counter.update(named=int(decision.speaker is not None))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", type=Path)
    rows = read_protocol(parser.parse_args().protocol)
    counters = defaultdict(Counter)
    for fold in dict.fromkeys(row.fold for row in rows):
        enrolment = [row for row in rows if row.fold == fold and row.role == "enroll"]
        probes = [row for row in rows if row.fold == fold and row.role == "test"]
        tally(enrolment, probes, counters["each fold's speakers"])
    everybody = list({row.clip: row for row in rows if row.role == "test"}.values())
    for speaker in dict.fromkeys(row.speaker for row in rows if row.role == "enroll"):
        own = list(
            {r.clip: r for r in rows if r.role == "enroll" and r.speaker == speaker}.values()
        )
        tally(own[:4], everybody, counters["one speaker, four clips"])
        tally(own[:1], everybody, counters["one speaker, one clip"])
    columns = {
        "`verify`: strangers accepted": ("accepted", "claims"),
        "`verify`: true clips rejected": ("rejected", "true"),
        "`identify`: strangers named": ("named", "strangers"),
        "`identify`: true clips not named": ("missed", "true"),
    }
    table = [
        [name, *(f"{c[a] / c[b]:.2%} ({c[a]}/{c[b]})" for a, b in columns.values())]
        for name, c in counters.items()
    ]
    print(markdown(["Enrolled", *columns], table))


if __name__ == "__main__":
    main()
