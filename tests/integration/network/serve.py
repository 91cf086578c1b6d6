"""Listens on port 3000 of an address, and then goes on in the background, answering with a text."""

import os
import socket
import sys

address, text = sys.argv[1:]
family = socket.AF_INET6 if ":" in address else socket.AF_INET
server = socket.create_server((address, 3000), family=family)
if os.fork():
    sys.exit()
while True:
    client, _ = server.accept()
    with client:
        if client.recv(65536):
            client.sendall(f"HTTP/1.0 200 OK\r\n\r\n{text}".encode())
