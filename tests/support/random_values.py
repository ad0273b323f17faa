"""Values of any type in the registry, from a seeded generator."""

from lakemark.model.schema import shape_of

_PLAIN = {"boolean": (True, False), "int": (0, 1), "long": (0, 1), "float": (0.5,), "double": (0.5,), "bytes": ("",)}


def random_value(schema, type_, random, text, urn, filled=0.7, path=()):
    """`text` and `urn` are given the names of the fields above. `filled` is the share of optional fields to fill."""

    def inner(one, *step):
        return random_value(schema, one, random, text, urn, filled, (*path, *step))

    if members := shape_of(type_, "union"):
        name = random.choice(sorted(members))
        return {name: inner(members[name])}
    if item := shape_of(type_, "array"):
        return [inner(item) for _ in range(random.randint(1, 2))]
    if item := shape_of(type_, "map"):
        return {text(path): inner(item)}
    if (fields := schema.fields_of(type_)) is not None:
        wanted = (name for name, field in fields.items() if field.required or random.random() < filled)
        return {name: inner(fields[name].type, name) for name in wanted}
    if type_ in schema.enums or type_ in _PLAIN:
        return random.choice(schema.enums.get(type_) or _PLAIN[type_])
    return urn(path) if type_ == "urn" else text(path)
