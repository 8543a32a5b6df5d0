"""The programs that the product is compared with. Each takes its job as JSON, and prints answers.

They do less than the product: they forget a pair once it is joined, and keep no windows, no
intervals and no state on disk. Some run in environments of their own, without the product.
"""
