from .deployment import client_app as client_app
from .deployment import server_app as server_app
from .embedding import strategy as strategy
