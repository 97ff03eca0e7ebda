"""Recognise and enrol people from a stream of depth frames."""

from nasion.live.events import Event, Track
from nasion.live.guided import Guidance, GuidedEnrolment
from nasion.live.tracker import Tracker

__all__ = ["Event", "Guidance", "GuidedEnrolment", "Track", "Tracker"]
