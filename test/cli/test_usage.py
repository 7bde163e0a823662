"""What comes before any command runs."""


def test_a_misspelt_command_gets_the_list(needle):
    needle("genrate", "--prompt", "hi").assert_error(2, "'genrate'", "build, inspect, generate")


def test_other_mistakes_point_to_the_help(needle):
    needle().assert_error(2, "needle --help")
    needle("--colour").assert_error(2, "--colour", "needle --help")
    needle("generate", "hi", "there").assert_error(2, "there", "needle generate --help")


def test_help_puts_the_main_things_first(needle):
    groups = [group.splitlines() for group in needle("--help").ok().split("\n\n")[2:5]]
    assert [group[0] for group in groups] == ["Main commands:", "For daily use:", "For debugging:"]
    assert [line.split()[0] for line in groups[0][1:]] == ["build", "inspect", "generate"]
    text = needle("generate", "--help").ok()
    order = ["--prompt", "--tools", "--json", "Tools and guard:", "--guard", "Decoding:", "Engine:"]
    assert sorted(order, key=lambda word: text.index(word, text.index("Options:"))) == order


def test_help_as_a_command(needle):
    assert needle("help").ok() == needle("--help").ok()
    assert needle("help", "generate").ok() == needle("generate", "--help").ok()
    needle("help", "genrate").assert_error(2, "'genrate'")


def test_short_forms(needle, demo):
    request, tools = "weather in Oslo", demo / "tools.json"
    expected = needle("generate", "--model", "demo", "--tools", tools, "--prompt", request).ok()
    assert needle("generate", "-m", "demo", "-t", tools, "-p", request).ok() == expected
    assert needle("generate", request).ok() == expected
    needle("generate", request, "-p", request).assert_error(2, "--prompt")
