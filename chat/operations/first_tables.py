from typing import Any

from django.db.migrations import Migration
from django.db.migrations.state import ProjectState


class AllAtOnce(Migration):
    """An app's first migration, which makes each table in its final form.

    Django would build every related model class again after each operation, which took most of a
    first start.
    """

    def apply(
        self, project_state: ProjectState, schema_editor: Any, collect_sql: bool = False
    ) -> ProjectState:
        unbuilt = ProjectState(dict(project_state.models), project_state.real_apps)
        state = self.mutate_state(unbuilt)
        for model in state.apps.get_app_config(self.app_label).get_models():
            if model._meta.can_migrate(schema_editor.connection):
                schema_editor.create_model(model)
        return state
