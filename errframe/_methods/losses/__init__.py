"""A metric as values on each row, in the three forms that the methods need.

`terms` is a product of means, which the segment search compares. `ratio` is Σ loss / Σ size, whose change
splits exactly. `pointwise` is a function of y and any prediction, which a diagnosis fits corrections under.
"""
