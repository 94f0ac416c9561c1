from django.contrib.auth.views import LogoutView
from django.urls import include, path

from channels_app.web import first_model, first_run, members, views

app_name = "web"
conversation = [
    path("", views.chat, name="conversation"),
    path("earlier/", views.earlier),
    path("rename/", views.rename),
    path("delete/", views.delete),
    path("rate/", views.rate),
    path("files/", views.workspace),
    path("changes/<int:change>/", views.diff),
    path("changes/<int:change>/undo/", views.undo),
    path("export.<slug:extension>", views.export),
]
urlpatterns = [
    path("", views.chat, name="chat"),
    path("c/<uuid:public_id>/", include(conversation)),
    path("login/", views.LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("join/", members.join),
    path("password/", members.PasswordView.as_view(), name="password"),
    path("setup/", first_run.account),
    path("setup/model/", first_model.model, name="setup_model"),
    path("setup/model/test/", first_model.test_model, name="test_model"),
    path("web/conversations/", views.conversation_list),
    path("web/uploads/", views.upload),
    path("web/model/", views.model_status),
]
