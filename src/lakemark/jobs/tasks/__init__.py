"""Carrying out queued jobs: loads and crawls."""
