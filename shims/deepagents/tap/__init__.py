"""The tap, which runs in the user's interpreter: Python 3.10 or later, without Checkrein.

It is loaded by its path under another name, so it imports only itself and the standard library.
"""
