from asmlip.cli import run

run()
