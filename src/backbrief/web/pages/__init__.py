"""The HTML pages: thin routes over the services that the API serves too."""
