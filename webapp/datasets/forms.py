from django import forms


class DatasetForm(forms.Form):
    file = forms.FileField(
        required=False,
        label="Archive",
        help_text="To classify: a folder of images for each class, images with a CSV of labels, or an npz file. "
        "To detect objects: images with COCO JSON, Pascal VOC XML or YOLO text.",
    )
    path = forms.CharField(
        required=False, max_length=4000, label="Or a path on the server", help_text="A folder, an archive or a CSV."
    )
    name = forms.CharField(required=False, max_length=200, help_text="Optional.")
