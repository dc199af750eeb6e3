"""The owner's answers, from the fields that the macro `question` makes."""

from dataclasses import dataclass

from fastapi import Request
from starlette.datastructures import FormData

from crowdwise.campaign.state import QuestionState
from crowdwise.errors import InputError
from crowdwise.web.answers import check_one_way, check_points, read_answer
from crowdwise.web.owner.visit import text_in


@dataclass(frozen=True)
class Answers:
    request: Request
    form: FormData

    def one(self, field: str, question: QuestionState, place: str = "") -> object | None:
        """None if it was left empty."""
        choice, typed = text_in(self.form, field), text_in(self.form, f"{field}-typed")
        ticked = list(map(str, self.form.getlist(f"{field}-ticked")))
        try:
            check_one_way(question.task, choice, typed)
            check_points(question.task, typed, self.request.headers.get("accept-language", ""))
            return read_answer(question.task, choice, typed, ticked) if choice or typed or ticked else None
        except InputError as error:
            raise InputError(f"{place}{question.text or question.name}: {error}") from None

    def each(self, questions: list[QuestionState]) -> dict[int, object]:
        """About one item, by question."""
        given = {k: self.one(f"q{k}", question) for k, question in enumerate(questions)}
        return {k: answer for k, answer in given.items() if answer is not None}
