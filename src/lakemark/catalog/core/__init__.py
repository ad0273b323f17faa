"""What every feature builds on: filtered reads, transactions, raw edits, deletion and paging."""
