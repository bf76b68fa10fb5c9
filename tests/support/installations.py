"""The two ways to run the product. Each gives settings for an empty installation."""

import itertools

from twoclicks_core.settings import Settings

_numbers = itertools.count(1)


def settings_from(environment, **options):
    ours = {name: value for name, value in environment.items() if name.startswith("TWOCLICKS_")}
    return Settings(
        **{name.removeprefix("TWOCLICKS_").lower(): value for name, value in ours.items()} | options
    )


class Laptop:
    name = "laptop"

    def environment(self):
        """The variables of a new installation. Every process that is given them shares it."""
        return {}

    def settings(self, data, **options):
        """The same, for this process."""
        return settings_from(self.environment(), data=data, **options)


class Team(Laptop):
    name = "team"

    def __init__(self, postgresql, redis, s3):
        self.postgresql, self.redis, self.s3 = postgresql, redis, s3

    def environment(self):
        number = next(_numbers)
        self.postgresql.execute(f"CREATE DATABASE test_{number}")
        return {
            "TWOCLICKS_DATABASE_URL": self.postgresql.url(f"test_{number}"),
            "TWOCLICKS_BROKER_URL": self.redis.url(number),
            "TWOCLICKS_STORAGE": f"s3://{self.s3.BUCKET}/test-{number}",
        }
