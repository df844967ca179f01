"""Reads a report as a browser would."""

import base64
import csv
import io
from html.parser import HTMLParser
from xml.etree import ElementTree


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self._texts).split())
        self.verdict = self.text[: self.text.index("NeuroGSP is research software")]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag != "style":
            self._texts.append(data)

    @property
    def pictures(self):
        """The texts in each picture, by its title."""
        return {
            attrs["alt"]: [
                text.strip() for text in ElementTree.fromstring(_data(attrs["src"])).itertext()
            ]
            for tag, attrs in self.tags
            if tag == "img"
        }

    @property
    def sheets(self):
        """The rows of each CSV download, by its file name."""
        return {
            attrs["download"]: list(
                csv.reader(io.StringIO(_data(attrs["href"]).decode("utf-8-sig")))
            )
            for _, attrs in self.tags
            if attrs.get("download", "").endswith(".csv")
        }


def _data(url):
    return base64.b64decode(url.partition(";base64,")[2])
