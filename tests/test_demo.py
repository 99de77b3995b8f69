import re

from fastlogit import demo


def test_the_demo_learns(capsys):
    demo.main()
    assert float(re.search(r"held-out lines: (\S+)", capsys.readouterr().out)[1]) > 0.6
