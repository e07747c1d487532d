"""The manual's commands exist, its links lead somewhere, and its walks can be followed."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.programs import installed_program
from tests.support.shared_data import chinook_script
from tests.support.shop import SHOP_CONFIG, SHOP_SQL, add_products
from tests.support.waiting import wait_until
from toolkit.harness.stack import tethered

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
NEEDS_MORE = {"scenario", "demo", "--cluster", "--similar", "--forget", "--install-completion"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def commands_on(page):
    """The arguments of each line that runs the toolkit."""
    scripts = "".join(blocks(page, "sh"))
    return re.findall(r"(?m)^toolkit ([^#&>\n]*)", scripts)


def follow(project, script):
    """Gives what the script printed."""
    server = project.stack.database
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "TOOLKIT_DATABASE_URL": project.database_url,
        "TOOLKIT_SEARCH_URL": project.search_url,
        "MYSQL_HOST": server.host,
        "MYSQL_TCP_PORT": str(server.port),
        "MYSQL_PWD": server.password,
    }
    with (project.directory / "printed").open("w+") as printed:
        options = {
            "cwd": project.directory,
            "env": environment,
            "stdout": printed,
            "stderr": subprocess.STDOUT,
        }
        with tethered(["bash", "-ec", script], **options) as shell:
            code = shell.wait()
        printed.seek(0)
        text = printed.read()
    assert code == 0, text
    return text


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert anchor in {
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                }, page


@pytest.mark.slow
def test_every_command_that_is_shown_has_those_options(project):
    options = {}
    for page in PAGES:
        code = "\n".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL))
        for name, rest in re.findall(r"(?m)(?:^|\$ |`)toolkit ([a-z]+)([^`\n#|&>]*)", code):
            options.setdefault(name, set()).update(re.findall(r"--[a-z-]+", rest))

    assert "--retry" in options["deadletters"]
    for name, shown in options.items():
        assert shown <= set(re.findall(r"--[a-z-]+", project.run(name, "--help").stdout)), name


@pytest.mark.slow
def test_the_commands_in_the_examples_run(shop):
    """Those that need other servers or another schema have tests of their own."""
    shop.configure(SHOP_CONFIG, top='default_entity = "product"')
    add_products(shop, 1, first_id=42)
    shop.init(triggers=True)
    shop.backfill()
    for page in sorted(set(PAGES) - {ROOT / "docs/tutorial.md"}):
        for arguments in map(shlex.split, commands_on(page)):
            if NEEDS_MORE.intersection(arguments):
                continue
            if {"poll", "--serve"}.isdisjoint(arguments):
                # No poller is running, which is for `status` to fail on.
                shop.run(*arguments, expect=1 if arguments[0] == "status" else 0)
                continue
            # Port 0 is any that is free.
            process = shop.start(*("0" if each.isdigit() else each for each in arguments))
            wait_until(process.log)
            process.terminate()
            assert process.wait() == 0, process.log()


@pytest.mark.mysql_only
@pytest.mark.slow
def test_the_tutorial(project):
    project.script(chinook_script())
    client = f"{installed_program('mariadb')} --user={project.stack.database.user} {project.name}"
    _, *steps = blocks("tutorial.md", "sh")
    script = re.sub(r'(?<=["/])tracks', project.index("tracks"), "".join(steps))

    printed = follow(project, f'sql() {{ {client} --execute "$1"; }}\n{script}')

    for promised in re.findall(r"   # (.*)", script):
        assert promised in printed


@pytest.mark.mysql_only
@pytest.mark.slow
def test_pt_online_schema_change_keeps_the_triggers(shop):
    installed_program("pt-online-schema-change")
    if shop.stack.database.flavour != "mariadb":
        pytest.skip("Debian's build of its driver is MariaDB's.")
    shop.init(triggers=True)
    shop.backfill()
    server = shop.stack.database
    migrating, _ = blocks("migrations.md", "sh")[1].splitlines()
    address = f"D={shop.name},h={server.host},P={server.port},u={server.user},p={server.password}"

    follow(shop, f"{migrating.replace('D=shop', shlex.quote(address))} --no-version-check")
    shop.sql("UPDATE reviews SET stars = 2, note = 'after'")
    shop.drain()

    shop.assert_in_step()
    shop.run("init", "--triggers")
    shop.run("reconcile")


@pytest.mark.mysql_only
@pytest.mark.slow
def test_copy_and_swap(shop):
    shop.configure(SHOP_CONFIG.replace('table = "reviews"', 'table = "reviews"\non = { id = "product_id" }'))
    shop.init(triggers=True)
    shop.backfill()

    shop.script(blocks("migrations.md", "sql")[0])
    shop.sql("UPDATE reviews SET stars = 2")
    shop.run("status", expect=1)
    follow(shop, blocks("migrations.md", "sh")[0] + "toolkit reconcile --repair")

    shop.assert_in_step()


@pytest.mark.postgresql_only
def test_the_grants_for_postgresql_are_enough(project):
    project.script(SHOP_SQL)
    role = project.create_user("SELECT")
    project.native(blocks("privileges.md", "sql")[1].replace("indexer", role))
    project.database_url = replace(project.stack.database, user=role, password="secret").url(project.name)
    project.configure(SHOP_CONFIG)

    follow(project, "toolkit init --triggers; toolkit backfill; toolkit doctor")
    project.sql("UPDATE countries SET name = 'Nippon'")
    project.configure(SHOP_CONFIG.replace('"price"]', '"stock"]'))
    follow(project, "toolkit rebuild; toolkit poll --drain; toolkit status; toolkit init --drop-triggers")

    project.assert_in_step()
