class Killed(BaseException):
    pass


def kill():
    raise Killed


def behind_alias(project, alias="products"):
    (name,) = project.http("GET", f"/_alias/{project.index(alias)}")
    return name.removeprefix(project.index(""))


def generations(project, alias="products"):
    return sorted(
        name.removeprefix(project.index("")) for name in project.http("GET", f"/{project.index(alias)}_v*")
    )
