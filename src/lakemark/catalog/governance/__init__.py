"""What people say about assets: tags, owners, glossary terms, domains, properties and notes."""
