from typing import Any

import psycopg
from django.db.backends.postgresql import base

from brains.core.poolers import is_direct


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Take a working connection from the pool. On meeting a dead one, check all the others.

        With CONN_HEALTH_CHECKS the pool would find them one by one, and pause longer after each.
        """
        while True:
            connection = super().get_new_connection(conn_params)
            if self.pool is None:
                return connection
            try:
                self.pool.check_connection(connection)
            except psycopg.Error:
                connection.close()
                self.pool.putconn(connection)
                self.pool.check()
            else:
                return connection

    def chunked_cursor(self) -> Any:
        """Return the cursor for `QuerySet.iterator()`, on the server wherever that is possible.

        Behind a pooler, one that is opened outside a transaction would be lost with its session.
        DISABLE_SERVER_SIDE_CURSORS would also have exports read whole tables into memory.
        """
        self.ensure_connection()
        if self.in_atomic_block or is_direct(self.connection):
            return super().chunked_cursor()
        return self.cursor()
