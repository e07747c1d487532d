"""Dumps as the dump programs write them, loaded into a database with another name."""

import bz2
import gzip
import lzma
import shutil
import subprocess
import zipfile
from io import BytesIO

import pytest

from tests.support.shared_data import data_file
from toolkit.errors import ConfigError
from toolkit.harness.subject.dumps import Dump
from toolkit.harness.subject.subjects import own_subject

pytestmark = pytest.mark.mysql_only

EVERY_BYTE = bytes(range(256))

MYSQLDUMP = (
    rb"""/*M!999999\- enable the sandbox mode */
-- MySQL dump: it's a comment; with a semicolon
/*!50503 SET NAMES utf8mb4 */;
SET @@SESSION.SQL_LOG_BIN= 0;
SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5,
4e11fa47-71ca-11e1-9e33-c80aa9429562:1-9';
SET GLOBAL gtid_slave_pos='0-1-5';
CHANGE MASTER TO MASTER_LOG_FILE='binlog.000002', MASTER_LOG_POS=157;
/*!40000 DROP DATABASE IF EXISTS `elsewhere`*/;
CREATE DATABASE /*!32312 IF NOT EXISTS*/ `elsewhere` /*!40100 DEFAULT CHARACTER SET latin1 */;
USE `elsewhere`;
CREATE TABLE `a;b` (id INT, body VARCHAR(80) CHARSET utf8mb4 COMMENT 'x;''y', raw BLOB);
INSERT INTO `a;b` VALUES (1,'DEFINER=a@b; -- \' /* #',_binary '"""
    + b"\xff\xfe\\0;\\\\"
    + rb"""');
DELIMITER ;;
/*!50003 CREATE*/ /*!50017 DEFINER=`gone`@`%`*/ /*!50003 TRIGGER t BEFORE INSERT ON `a;b` FOR EACH ROW BEGIN
  -- don't stop here;;
  SET NEW.body = 'set;;'; SET NEW.id = 5--1;
END */;;
/*!50106 CREATE*/ /*!50117 DEFINER=`gone`@`%`*/ /*!50106 EVENT e ON SCHEDULE EVERY 1 SECOND DO DELETE FROM `a;b` */ ;;
DELIMITER ;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`gone`@`%` SQL SECURITY DEFINER */
/*!50001 VIEW v AS SELECT id FROM `a;b` */;
-- Dump completed"""
)


def zipped(files):
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def load(project, name, content):
    (path := project.directory / name).write_bytes(content)
    Dump(path).load(project.stack.database, project.name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.sql", MYSQLDUMP),
        ("windows.sql", b"\xef\xbb\xbf" + MYSQLDUMP.replace(b"\n", b"\r\n")),
        ("mac.sql", MYSQLDUMP.replace(b"\n", b"\r") + b"\n"),
        ("mixed.sql", MYSQLDUMP.replace(b"semicolon\n/*!50503 SET NAMES utf8mb4 */", b"semicolon\rDO ';\n'")),
        ("packed.sql.gz", gzip.compress(MYSQLDUMP)),
        ("PACKED.SQL.GZ", gzip.compress(MYSQLDUMP)),
        ("packed.sql.bz2", bz2.compress(MYSQLDUMP)),
        ("packed.sql.xz", lzma.compress(MYSQLDUMP)),
        (
            "packed.sql.zip",
            zipped({"shop/shop.sql": MYSQLDUMP, "__MACOSX/shop/._shop.sql": b"\0\5", "README": b"Hi"}),
        ),
    ],
    ids=["plain", "BOM and CRLF", "CR", "CR among LF", "gzip", "GZ", "bzip2", "xz", "zip"],
)
def test_what_mysqldump_writes(project, name, content):
    load(project, name, content)
    project.sql("INSERT INTO `a;b` (id) VALUES (2)")
    assert project.sql("SELECT * FROM `a;b`") == [
        (1, "DEFINER=a@b; -- ' /* #", b"\xff\xfe\0;\\"),
        (6, "set;;", None),
    ]
    assert project.value("SELECT COUNT(*) FROM v") == 2
    assert project.value("SELECT CHARSET(MAX(body)) FROM `a;b`") == "utf8mb4"
    assert "latin1" in project.sql(f"SHOW CREATE DATABASE {project.name}")[0][1]
    assert not project.sql("SHOW DATABASES LIKE 'elsewhere'") + project.sql("SHOW EVENTS")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_text_of_several_lines_is_the_same_with_any_line_end(project, line_end):
    load(project, "dump.sql", b"CREATE TABLE t AS SELECT 'one\ntwo\\r' AS body;".replace(b"\n", line_end))
    assert project.value("SELECT body FROM t") == "one\ntwo\r"


def test_chinook_as_published(project):
    Dump(data_file("chinook/chinook.sql")).load(project.stack.database, project.name)
    assert project.value("SELECT COUNT(*) FROM Track") == 3503


def test_a_real_dump_of_a_database_that_already_uses_the_toolkit(shop, user_files, play, story):
    server = shop.stack.database
    if not (program := shutil.which("mariadb-dump")) or server.flavour != "mariadb":
        pytest.skip("needs MariaDB and mariadb-dump")
    shop.init(triggers=True)
    shop.sql("CREATE TABLE files (raw BLOB)")
    shop.sql("INSERT INTO files VALUES (%s)", [EVERY_BYTE])
    shop.sql("UPDATE reindex_outbox SET status = 'failed' WHERE id = %s", [shop.signal("product", [1])])
    shop.signal("long-forgotten", [1])
    login = [
        f"--host={server.host}",
        f"--port={server.port}",
        f"--user={server.user}",
        f"-p{server.password}",
    ]
    with (user_files / "dump.sql").open("wb") as dump:
        subprocess.run(
            [program, "--no-defaults", *login, "--add-drop-database", "--databases", shop.name],
            stdout=dump,
            check=True,
        )
    result = play(
        story("""
        world.check("the bytes are intact", world.sql("SELECT raw FROM files")[0][0] == bytes(range(256)))
        world.check("the old queue is gone", not world.sql("SELECT 1 FROM reindex_outbox WHERE status <> 'done'"))
        edit = world.workload.edit()
        world.check("an edit is signalled once", len(world.outbox.rows(edit)) == 1)
        world.expect_converged()
        """)
    )
    assert result.verdict == "passed", result.reason
    assert len(shop.outbox()) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"DO 1;\n\nCREATE TABEL t (id INT);", "line 3 of"),
        (b"CREATE TABLE t (a TEXT);\nINSERT INTO t VALUES ('cut sho", "line 2 of"),
        (b"USE a; USE `b`;", r"several databases \(a, b\)"),
        ("DO 1;".encode("utf-16"), "UTF-16"),
        (b"", "no SQL statements"),
        (b"\xef\xbb\xbf\r\n-- MariaDB dump\n/* nothing */;\n", "no SQL statements"),
    ],
)
def test_a_dump_that_cannot_be_loaded_says_why(project, content, message):
    with pytest.raises(ConfigError, match=message):
        load(project, "bad.sql", content)


@pytest.mark.parametrize(
    ("content", "message"), [(zipped({"notes.txt": b"DO 1"}), "no .sql file"), (b"DO 1", "not a zip file")]
)
def test_a_zip_that_holds_no_dump_says_so(project, content, message):
    with pytest.raises(ConfigError, match=message):
        load(project, "bad.zip", content)


@pytest.mark.parametrize(
    "naming",
    [
        "INSERT INTO `my shop`.`warehouses` VALUES (1, 'North');",
        "USE `my shop`; INSERT INTO warehouses VALUES (1, 'North');"
        "CREATE VIEW stocked AS select `p`.`id` AS `id` from (`my shop`.`products` `p`);",
        "CREATE TRIGGER note AFTER UPDATE ON products FOR EACH ROW "
        "REPLACE INTO `my shop`.warehouses VALUES (1, 'North');",
    ],
    ids=["INSERT", "view", "trigger"],
)
def test_a_dump_that_names_its_database_is_loaded_under_that_name(play, story, user_files, naming):
    with (user_files / "dump.sql").open("a") as dump:
        dump.write(naming)
    scenario = story("""
        world.expect_arrival(world.workload.edit(), "an edit arrives")
        world.check("it has its name", world.sql("SELECT DATABASE(), name FROM warehouses") == (("my shop", "North"),))
        """)

    assert [play(scenario).reason for _ in range(2)] == ["", ""]


def test_a_dump_with_mysqls_collations_asks_for_mysql(user_files):
    (user_files / "dump.sql").write_text(
        "CREATE TABLE t (id INT) DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;"
    )

    assert own_subject(user_files / "toolkit.toml", [user_files / "dump.sql"]).flavour == "mysql"
