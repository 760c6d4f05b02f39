"""List the benchmarks, or run one: python -m benchmarks [TOPIC.NAME [OPTIONS | --help]]"""

import sys

from benchmarks.catalogue import catalogue, command


def main(name=None, *arguments):
    summaries = catalogue()
    if name in (None, "-h", "--help"):
        print(__doc__, end="\n\n")
        for listed, summary in summaries.items():
            print(f"{listed:18}{summary}")
    elif name in summaries:
        command(name)(arguments)
    else:
        sys.exit(f"No benchmark is called {name!r}; choose among {', '.join(summaries)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
