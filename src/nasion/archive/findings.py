"""What was found in an archive, scan by scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from nasion.archive.cache import Entry
from nasion.archive.grouping import Grouping, group_templates
from nasion.archive.labels import LabelCheck, check_labels
from nasion.recognition import Decision


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """An archive's files, their groups and, if they have labels, the check of those."""

    entries: Sequence[Entry]
    labels: Sequence[str] | None
    grouping: Grouping
    check: LabelCheck
    false_match_rate: float

    @classmethod
    def of(
        cls, entries: Sequence[Entry], decision: Decision, labels: Sequence[str] | None = None
    ) -> "Findings":
        templates = [entry.template for entry in entries]
        grouping, check = group_templates(templates, decision), LabelCheck([], [], [])
        if labels:
            check = check_labels(labels, templates, grouping, decision)
        return cls(entries, labels, grouping, check, decision.false_match_rate)

    def rows(self) -> Iterator[dict[str, Any]]:
        """A row for each file, with None for what does not apply."""
        numbers, check = self.grouping.numbers(), self.check
        shared = {label: names for names in check.same_people for label in names}
        problems = {s.position: ("mislabelled", s.seems) for s in check.mislabelled}
        problems |= {s.position: ("unconfirmed", None) for s in check.unconfirmed}
        for position, entry in enumerate(self.entries):
            template = entry.template
            row = {
                "path": str(entry.path),
                "group": numbers.get(position),
                "quality": template and round(template.quality, 3),
                "others": template and template.others,
                "error": entry.error and str(entry.error),
                "reason": entry.error and entry.error.reason,
                "cameras": list(entry.cameras),
            }
            if self.labels:
                label, problem, seems = self.labels[position], None, None
                if position in problems:
                    problem, seems = problems[position]
                elif template and label in shared:
                    problem, seems = "same_person", next(n for n in shared[label] if n != label)
                row |= {"label": label, "problem": problem, "seems": seems}
            yield row

    def summary(self) -> str:
        """The counts, in a sentence or two."""
        failed = sum(entry.template is None for entry in self.entries)
        text = (
            f"Scans: {len(self.entries):,}. Groups: {len(self.grouping.groups):,}. "
            f"Doubtful links: {len(self.grouping.doubtful):,}. Failed scans: {failed:,}."
        )
        if self.labels:
            text += (
                f" Mislabelled: {len(self.check.mislabelled):,}. Unconfirmed: "
                f"{len(self.check.unconfirmed):,}. People under several labels: "
                f"{len(self.check.same_people):,}."
            )
        return text
