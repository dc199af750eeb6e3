"""The models for numbers. That of independent annotators (`inference`) is:

    value_i  = w·x_i + e_i                            e_i ~ N(0, τ²)
    label_ij = offset_j + scale_j · value_i + noise   noise ~ N(0, 1/β_j)

Inference passes Gaussian messages between items (`values`) and annotators (`habits`). Each side sees the
other with the label in question left out, so nobody is judged against an estimate that their own label made.
The `exchange` holds those messages, and works through the labels in blocks of `spans`.

The default (`shared`) is built on it. It counts each of the `blocs` once, holds the weights even where they
cannot be learned (`restraint`), and then learns a `correction` from the trusted answers.
"""
