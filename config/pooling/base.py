from typing import Any

import psycopg
from django.db.backends.postgresql import base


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
