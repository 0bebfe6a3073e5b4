"""A lesson as a user would write one."""

OWN = """
title = "Mine"
graph = "counter"

[[step]]
say = "Start."
why = "To begin."
do = { start = { count = 0 } }
check = { next = [], when = "count == 4" }
"""
