"""The model for so many classes that no annotator's confusion table could be held, or learned.

    class_i  ~ the classes' shares, or their nearness to x_i          (`shares`, `means`)
    lure_i   ~ the classes that are taken for class_i                 (`lookalikes`)
    label_ij = class_i, lure_i or j's own guess, by j's level         (`levels`)

The lure is why two wrong answers can agree far more often than chance. Only the few classes that an item's
labels name are weighed one by one (`candidates`), and all the others as one. As in `classes`, every vote is
judged with its own voice left out.
"""
