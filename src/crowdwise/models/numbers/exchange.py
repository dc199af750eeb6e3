"""The messages from the labels to their items, and what each label is told in return."""

from collections.abc import Iterable, Iterator

import numpy as np

from crowdwise.data.blocks import added, joined
from crowdwise.data.table import Floats, Labels
from crowdwise.models.numbers.habits import Misses, Tally, tally
from crowdwise.models.numbers.restraint import Restraint
from crowdwise.models.numbers.spans import Block, in_blocks
from crowdwise.models.numbers.values import Message, Normal, left_out


class Exchange:
    """Each label's last message, and their product for each item, `said`.

    `listen` turns the messages into `others`, and `send` turns those into new messages. Nothing else is kept
    for every label, and unless the old messages are to be `remembered`, both take the same memory.
    """

    def __init__(self, labels: Labels, remembered: bool) -> None:
        self.blocks = in_blocks(labels, labels.per_item() == 1)
        self.others = Normal(np.zeros(len(labels)), np.ones(len(labels)))
        self.said = Message(np.zeros(labels.n_items), np.zeros(labels.n_items))
        self._sent = Message(
            *(part.copy() if remembered else part for part in (self.others.mean, self.others.variance))
        )
        self._face_value = Message(np.zeros(labels.n_items), np.zeros(labels.n_items))
        self._squares = np.zeros(labels.n_items)
        self._annotators = labels.n_annotators

    def known(self, block: Block) -> Normal:
        return self.others[block.rows]

    def listen(self, predicted: Normal, block: Block) -> Normal:
        """Once for each block in a round."""
        others = left_out(block.item, predicted, self.said, self._sent[block.rows])
        self.others.mean[block.rows], self.others.variance[block.rows] = others.mean, others.variance
        return others

    def send(
        self, messages: Iterable[tuple[Block, Message]], factors: Floats | None, restraint: Restraint
    ) -> None:
        """`messages` may be made as they are needed, each from what is `known` of its own block."""
        self.said.precision[:] = self.said.shift[:] = self._squares[:] = 0
        for block, sent in messages:
            if factors is not None:
                factor = block.each(factors)
                sent = Message(factor * sent.precision, factor * sent.shift)
            sent = restraint.damped(self._sent[block.rows], sent)
            self._sent.precision[block.rows], self._sent.shift[block.rows] = sent.precision, sent.shift
            self.said.add(block.item, sent)
            np.add.at(self._squares, block.item, sent.precision**2)

    def weigh(self, missed: Iterable[Misses]) -> tuple[Tally, Message]:
        """The sums for each annotator, and each item's labels at face value, until the next round."""
        face_value = self._face_value
        face_value.precision[:] = face_value.shift[:] = 0

        def passing() -> Iterator[Misses]:
            for miss in missed:
                face_value.add(miss.block.item, miss.at_face_value())
                yield miss

        return tally(passing(), self._annotators), face_value

    def overlap(self, predicted: Normal) -> float:
        """How much the items have second opinions: the products of two labels' shares of their precision."""

        def part(some: slice) -> Floats:
            precision = self.said.precision[some]
            variance = predicted.variance[some] / (1 + predicted.variance[some] * precision)
            return (precision**2 - self._squares[some]) @ variance**2

        return float(added(part, len(self._squares)))

    def positions(self, predicted: Normal) -> Floats:
        """Each item's value, on a scale that shrinks the moves of those that are far out."""
        return joined(
            lambda some: [np.arcsinh(predicted[some].times(self.said[some]).mean)], len(self._squares)
        )[0]
