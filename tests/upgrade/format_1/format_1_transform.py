from format_1_helper import loudly


def shout(document):
    return document | {"name": loudly(document["name"])}
