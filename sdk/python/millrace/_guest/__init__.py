"""Joins the SDK's classes to the bindings that componentize-py generates. Only a built plugin imports this."""
