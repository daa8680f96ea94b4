"""The Chinese catalogue is whole and current, and the product speaks it."""

import json
import locale
import os
import re
import runpy
import unicodedata
from io import BytesIO
from pathlib import Path
from string import Formatter
from types import SimpleNamespace

import click
import pytest
from babel.messages.mofile import read_mo
from fontTools.ttLib import TTFont

import fitline
from fitline.cli import COMMANDS
from fitline.drawing.files import PACKAGED_FONT
from fitline.messages import current_language

ROOT = Path(__file__).resolve().parents[1]
LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LC_CTYPE", "LANG")
HANZI = re.compile("[\u4e00-\u9fff]")
ENGLISH = re.compile(r"\b(the|of|is|are|and|with|not|this|for|rows|Usage|Options|Error|Try)\b")

tool = SimpleNamespace(**runpy.run_path(str(ROOT / "tools" / "messages.py")))


@pytest.fixture(scope="module")
def catalogue():
    return tool.read()


@pytest.fixture(scope="module")
def pairs(catalogue):
    """Each English text with its Chinese, which has one form for any count."""
    return [(tool.forms(m.id)[-1], tool.forms(m.string)[0]) for m in tool.messages(catalogue)]


@pytest.fixture(scope="module")
def model(tmp_path_factory, houses):
    path = tmp_path_factory.mktemp("chinese") / "houses.json"
    fitline.fit(houses, "price").save(path)
    return path


@pytest.fixture(scope="module")
def clicks_messages():
    return {tool.singular(text) for text in tool.extract(Path(click.__file__).parent)}


def placeholders(text):
    fields = {part[1:] for part in Formatter().parse(text) if part[1] is not None}
    return fields | set(re.findall(r"%\(\w+\)s", text))


def width(line):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def keys(data):
    if isinstance(data, dict):
        return {name: keys(value) for name, value in data.items()}
    return [keys(item) for item in data] if isinstance(data, list) else type(data)


def test_the_catalogue_holds_just_the_messages_of_the_source(catalogue):
    ours = set(tool.extract(tool.PACKAGE))
    listed = {message.id for message in tool.messages(catalogue)}
    clicks = {message.id for message in catalogue if tool.FROM_CLICK in message.auto_comments}
    assert {"Gradient descent", "Fit the model", "The equation"} <= ours  # from templates
    assert ours - listed == set(), "new messages: run `make messages`"
    assert listed - clicks - ours == set(), "unused messages: run `make messages`"
    assert not catalogue.obsolete


def test_every_message_is_translated(catalogue, pairs):
    assert tool.unfinished(catalogue) == []
    assert [zh for en, zh in pairs if not HANZI.search(zh) and re.search("[a-z]{3} ", zh)] == []


def test_placeholders_and_options_survive_translation(pairs):
    assert [zh for en, zh in pairs if placeholders(zh) != placeholders(en)] == []
    options = re.compile(r"--[a-z][a-z0-9-]*").findall
    assert [zh for en, zh in pairs if set(options(zh)) != set(options(en))] == []


def test_the_compiled_catalogue_is_current(catalogue):
    def entries(data):
        return [(message.id, message.string) for message in tool.messages(read_mo(BytesIO(data)))]

    assert entries(tool.MO.read_bytes()) == entries(tool.compiled(catalogue)), "run `make messages`"


def test_the_packaged_font_draws_every_translation(pairs):
    letters = {ord(letter) for en, zh in pairs for letter in zh if width(letter) == 2}
    with TTFont(PACKAGED_FONT) as font:
        assert [chr(code) for code in letters - set(font.getBestCmap())] == []


@pytest.mark.parametrize(
    ("variables", "system", "expected"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "C", "zh"),
        ({"LANG": "en_US.UTF-8", "LC_ALL": "zh_SG.UTF-8"}, "C", "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "en_US.UTF-8"}, "zh_CN.UTF-8", "en"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_CN:en"}, "C", "zh"),
        ({"LANG": "de_DE.UTF-8"}, "C", "en"),
        ({}, "Chinese (Simplified)_China.936", "zh"),
        ({}, "English_United States.1252", "en"),
        ({}, "C", "en"),
    ],
)
def test_the_locale_sets_the_language(monkeypatch, variables, system, expected):
    for name in LOCALE_VARIABLES:
        monkeypatch.setenv(name, variables.get(name, ""))
    monkeypatch.setattr(locale, "setlocale", lambda category: system)
    assert current_language() == expected


def test_the_library_changes_language_inside_a_block(houses):
    with fitline.language("zh"), pytest.raises(fitline.FitlineError, match="是否想输入 'price'"):
        fitline.fit(houses, "prise")
    with pytest.raises(fitline.FitlineError, match="has no column 'prise'"):
        fitline.fit(houses, "prise")


@pytest.mark.parametrize(
    ("before", "after", "variables", "expected"),
    [
        (["--lang", "zh"], [], {}, "回归系数"),
        ([], ["--lang=zh"], {}, "回归系数"),
        ([], [], {"LANG": "zh_CN.UTF-8"}, "回归系数"),
        ([], [], {"LC_ALL": "zh_CN.UTF-8"}, "回归系数"),
        ([], ["--lang", "en"], {"LANG": "zh_CN.UTF-8"}, "Coefficient"),
    ],
)
def test_the_option_or_the_locale_picks_the_language(
    cli, houses, before, after, variables, expected
):
    env = {name: value for name, value in os.environ.items() if name not in LOCALE_VARIABLES}
    done = cli(*before, "fit", houses, "--target", "price", *after, env=env | variables)
    assert expected in done.stdout


@pytest.mark.parametrize("words", [[], *([command] for command in COMMANDS)], ids=str)
def test_help_is_chinese(cli, words):
    usage, text = cli("--lang", "zh", *words, "--help").stdout.split("\n", 1)
    assert "fitline" in usage
    assert "语言，默认跟随系统区域设置" in text
    # Click's own words are checked apart, since a new release may change them.
    ours = [line for line in text.splitlines() if line.startswith(" ") and "--help" not in line]
    ours = [re.sub(r"--[a-z]+(-[a-z]+)+", "", line) for line in ours]  # such as --keep-rows
    assert [line for line in ours if ENGLISH.search(line) and "--version" not in line] == []


@pytest.mark.parametrize(
    ("words", "english", "chinese"),
    [
        (["fit"], "Missing argument", "缺少参数"),
        (["fit"], "Usage:", "用法："),
        (["fit", "--nonsense"], "No such option {name!r}.", "没有选项 '--nonsense'"),
        (["nonsense"], "No such command {name!r}.", "没有命令 'nonsense'"),
        (["predict", "a.json", "--kind", "x"], "{value!r} is not {choice}.", "'x' 不是可选值"),
        (["fit", "--help"], "Show this message and exit.", "显示此帮助并退出"),
    ],
)
def test_clicks_own_messages_are_chinese(cli, clicks_messages, words, english, chinese):
    if english not in clicks_messages:
        pytest.skip("this release of Click words it differently")
    done = cli("--lang", "zh", *words)
    assert chinese in done.stdout + done.stderr


def test_a_summary_is_chinese_and_lines_up(cli, homes, tmp_path):
    names = {"area": "面积", "age": "age", "district": "区域", "price": "总价"}
    frame = homes[list(names)].rename(columns=names).replace({"north": "朝阳区", "west": "西城"})
    frame.assign(两倍面积=frame["面积"] * 2 + frame["age"]).to_csv(
        tmp_path / "房价.csv", index=False
    )
    done = cli("fit", tmp_path / "房价.csv", "--target", "总价", "--lang", "zh")
    (table,) = [block.splitlines() for block in done.stdout.split("\n\n") if "（截距）" in block]
    assert table[0].split()[:3] == ["项", "回归系数", "标准误"]
    assert any("西城" in line for line in table)
    assert len({width(line) for line in table}) == 1
    assert "行数：读取 400，使用 400，剔除 0。" in done.stdout
    assert re.search("警告：.*完全共线", done.stderr)
    assert not ENGLISH.search(done.stdout + done.stderr)


def test_the_prompt_and_its_answer_are_chinese(cli, model):
    done = cli("predict", model, "--lang", "zh", typed="12o\n120\n4\n")
    assert re.search(r"\d+ 至 \d+", done.stderr)
    assert "请检查是否有笔误" in done.stderr
    assert "95% 预测区间" in done.stdout


def test_an_error_is_chinese(cli, tmp_path):
    done = cli("fit", "absent.csv", "--target", "y", "--lang", "zh", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr == "错误：文件 absent.csv 不存在。请检查文件名和所在文件夹。\n"


@pytest.mark.parametrize(
    "line",
    [
        "fit {data} --target price",
        "inspect {data}",
        "evaluate {model} {data}",
        "predict {model} area=900 rooms=4",
        "value {model} area=120 --sales {data}",
    ],
)
def test_json_has_the_same_keys_in_both_languages(cli, model, houses, line):
    words = [word.format(model=model, data=houses) for word in line.split()]
    en, zh = (json.loads(cli(*words, "--json", "--lang", code).stdout) for code in ("en", "zh"))
    assert keys(zh) == keys(en)
