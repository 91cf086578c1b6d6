"""Fetches URLs in parallel through the proxy, and prints each status and body.

`tunnel://HOST:PORT` sends a plain request through CONNECT. `direct://HOST:PORT` uses no proxy.
"""

import http.client
import os
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor


def fetch(url: str) -> str:
    scheme, target = url.split("://")
    try:
        if scheme == "http":
            response = urllib.request.urlopen(url)
        else:
            proxy = os.environ.get("https_proxy", "").removeprefix("http://")
            connection = http.client.HTTPConnection(proxy if scheme == "tunnel" else target)
            if scheme == "tunnel":
                connection.set_tunnel(target)
            connection.request("GET", "/inner")
            response = connection.getresponse()
    except urllib.error.HTTPError as error:
        response = error
    except OSError as error:
        return f"failed: {error}"
    return f"{response.status} {response.read().decode().strip()}"


with ThreadPoolExecutor(16) as pool:
    for line in pool.map(fetch, sys.argv[1:]):
        print(line)
