"""What comes before any command runs."""


def test_a_misspelt_command_gets_the_list(needle):
    needle("genrate", "--prompt", "hi").assert_error(2, "'genrate'", "generate, tokenize")


def test_other_mistakes_point_to_the_help(needle):
    needle().assert_error(2, "needle --help")
    needle("--colour").assert_error(2, "--colour", "needle --help")
    needle("generate", "hi").assert_error(2, "hi", "needle generate --help")
