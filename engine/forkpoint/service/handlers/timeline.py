"""A thread's steps."""

from forkpoint.history import story
from forkpoint.history.timeline import Step
from forkpoint.service.requests.timeline import (
    FoldsAround,
    ReadStory,
    StoryRow,
    TimelineStep,
)
from forkpoint.service.service import Service, handles


def step_record(step: Step) -> TimelineStep:
    return TimelineStep(**step._asdict(), time=step.time)


def _row(placed: story.Placed) -> StoryRow:
    line = placed.line
    step, seconds = line.step, line.seconds
    time = step.time if step else None
    return StoryRow(
        id=line.id,
        parent_id=placed.parent_id,
        lane=placed.lane,
        opens=int(placed.opens),
        look=line.look,
        title=line.title,
        kind=step.kind if step else "",
        nodes=step.nodes if step else (),
        summary=line.summary,
        detail=line.detail,
        badges=line.badges,
        seconds=None if seconds is None else round(seconds, 4),
        second=int(time.timestamp()) if time else None,
        fold=line.fold,
        is_open=int(line.is_open),
        within=placed.within,
    )


@handles
def read_story(service: Service, request: ReadStory) -> list[StoryRow]:
    history = service.opened.history(request.thread, is_urgent=True)
    told = story.story(history, request.folds, shows_all=request.shows_all, window=request.window)
    return [*map(_row, told)]


@handles
def folds_around(service: Service, request: FoldsAround) -> list[str]:
    shown = request.story
    history = service.opened.history(shown.thread, is_urgent=True)
    return story.folds_around(
        history, request.wanted, shown.folds, shows_all=shown.shows_all, window=shown.window
    )
