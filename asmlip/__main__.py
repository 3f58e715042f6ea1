from asmlip.cli import main

main(prog_name="asmlip")
